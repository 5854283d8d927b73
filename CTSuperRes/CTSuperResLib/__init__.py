"""The logic and panel of the CTSuperRes module."""
