"""Print the MLIR of one program of the gallery, or with no argument list them."""

import sys

from gallery import GALLERY

if len(sys.argv) == 2 and sys.argv[1] in GALLERY:
    print(GALLERY[sys.argv[1]].text())
else:
    for entry in GALLERY.values():
        print(f"{entry.name:24}{entry.communication}")
    sys.exit(2 * (len(sys.argv) > 1))
