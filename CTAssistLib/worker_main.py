"""The worker process. It reads job numbers from stdin, and ends when Slicer closes that or exits."""

import pickle
import pkgutil
import sys
import traceback
from pathlib import Path


def serve(folder: Path) -> None:
    from ctassist.errors import InputError
    from ctassist.files import replacing

    for line in sys.stdin:
        request = folder / f"{line.strip()}.request"
        function, arguments = pickle.loads(request.read_bytes())
        request.unlink()
        reply: tuple[object, object]
        try:
            reply = (pkgutil.resolve_name(function)(*arguments), None)
        except InputError as refusal:
            reply = (None, refusal)
        except Exception:
            # As text: unpickling one of torch's exceptions would import torch into Slicer.
            reply = (None, traceback.format_exc())
        with replacing(request.with_suffix(".reply")) as partial:
            partial.write_bytes(pickle.dumps(reply))


if __name__ == "__main__":
    # Slicer finds the engine through a path that it adds at run time, which a child does not inherit.
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    serve(Path(sys.argv[1]))
