"""Signal processing shared by training and the device."""
