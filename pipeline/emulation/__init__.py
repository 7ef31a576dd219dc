"""From a device to an emulator: a C program that probes it, and a C model of its instructions."""
