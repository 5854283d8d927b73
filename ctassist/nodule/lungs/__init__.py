"""Finding the lungs: where they are, how much of them a scan shows, and their sides and lobes."""

from ctassist.nodule.lungs.coarse import coarse_scan
from ctassist.nodule.lungs.lobes import Lobes, find_lobes
from ctassist.nodule.lungs.model import Coverage, Lungs, find_lungs, lungs_of
from ctassist.nodule.lungs.names import Lobe, Side
from ctassist.nodule.lungs.pleura import is_on_pleura
from ctassist.nodule.lungs.side import find_side
