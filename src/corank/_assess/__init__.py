"""Can I trust this embedding? `assess.py` has the public functions, and `command.py` the command.

    assess.py -> run/ -> record.py -> results.py -> views/, figures/, report/, saved.py

A run makes one `Record`, and every view reads only that. `later.py` has the stages that wait until
they are needed, and `findings/` what is tested on a map. `gates.py` and `baseline.py` judge a run.
"""
