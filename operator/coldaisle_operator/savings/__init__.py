"""The running count of what a change has saved in each zone that names one."""
