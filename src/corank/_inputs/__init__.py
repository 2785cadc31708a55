"""What users pass -> spaces whose rows belong together. Start reading at prepare.py."""
