"""Training on a site's own scans, which are first converted to a data folder."""

from collections.abc import Callable
from dataclasses import replace

from ctassist.datasets.site import SiteData, is_prepared
from ctassist.errors import InputError
from ctassist.inference import SHIPPED
from ctassist.io.zips import located
from ctassist.training.options import TrainingOptions

SAMPLER_SWITCHES = {"corrections"}
"""Without these the network is the same, so the shipped weights still fit it."""


def list_data(job: str, options: TrainingOptions, say: Callable[[str], None]) -> None:
    """Says what a run would train on."""
    site = _site_data(job, options)
    for line in site.listing(options.seed) if site else ["This is a data folder already."]:
        say(line)
    say("Nothing was trained.")


def on_data_folder(job: str, options: TrainingOptions, say: Callable[[str], None]) -> TrainingOptions:
    """Converts a site's scans, and returns the options for the recipe: on those, it fine-tunes the shipped weights."""
    site = _site_data(job, options)
    if site is None:
        return options
    site.convert(options.seed, say)
    fits_shipped = options.preset == "shipped" and set(options.without) <= SAMPLER_SWITCHES
    if fits_shipped and not options.from_scratch and not options.start_from:
        return replace(options, data=site.folder, start_from=SHIPPED)
    return replace(options, data=site.folder)


def _site_data(job: str, options: TrainingOptions) -> SiteData | None:
    """Returns None for a data folder, which needs no converting."""
    if not located(options.data).is_dir():
        raise InputError("not_found", path=str(options.data))
    if is_prepared(options.data):
        return None
    if options.fold is not None:
        raise InputError("fold_on_own")
    through_plane = bool(options.upscaling and options.upscaling.through_plane)
    return SiteData(options.data, options.output, job, through_plane, dict(options.names), options.lidc)
