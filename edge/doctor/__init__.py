"""`edge doctor`: tries what the daemon will need, and says how to mend what fails."""
