"""The autotune cache: ranking certificates, looking them up, and exporting them to a file."""
