"""Each module here declares some `pages`, and the console serves them all."""
