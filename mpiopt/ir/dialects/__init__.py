"""One module or package for each dialect, named as the dialect is and exporting `DIALECT`."""
