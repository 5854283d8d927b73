"""Small cohorts, and a batch without a child process."""

import SimpleITK as sitk

from support.scans import CENTRE, lung, solid

CLICK = ",".join(map(str, CENTRE))


class InProcess:
    """In place of the child process, where that is not what a test is about."""

    def make(self, call):
        return call()

    def close(self):
        pass


def cohort(folder, count=3):
    """Returns a table of scans with one nodule each, whose IDs are 0, 1 and so on."""
    for index in range(count):
        sitk.WriteImage(lung(30).scan(solid(7 + index % 5), seed=index).to_sitk(), folder / f"{index}.nrrd")
    (folder / "cases.csv").write_text("id,path,R,A,S\n" + "".join(f"{i},{i}.nrrd,{CLICK}\n" for i in range(count)))
    return folder / "cases.csv"


def erase_a_slice(path):
    """Edits a mask file as another program would."""
    image = sitk.ReadImage(path)
    image[:, :, int(sitk.GetArrayViewFromImage(image).sum((1, 2)).argmax())] = 0
    sitk.WriteImage(image, path)
