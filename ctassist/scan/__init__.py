"""A CT with its geometry, and masks on it. It reads no file, and importing it loads only numpy."""

from ctassist.scan.grid import Box, Grid, Point
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.scan.slices import Slices
