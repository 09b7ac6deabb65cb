"""The on-disk log of histograms and alarms: its format, its writer and its reader."""
