"""Reading and writing files. It knows no job."""
