"""Rows -> tallies. It knows no file and no criterion. Start reading at job.py."""
