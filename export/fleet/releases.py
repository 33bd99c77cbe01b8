"""Publishing, finding and rolling back releases. The caller commits."""

import hashlib
from pathlib import Path

from edge.errors import InputError
from edge.ota.catalogue import Catalogue, Release
from export.fleet.repository import Repository


def checked_bundle(name_or_path: str) -> tuple[str, bytes]:
    """The model's name and the bundle's bytes, unless every device would refuse them."""
    from edge.models.loading import load_model
    from edge.ota.fitness import check_suits

    model = load_model(name_or_path)
    check_suits(model.manifest, None)
    return model.manifest.name, Path(model.path).read_bytes()


def publish(
    repository: Repository, model: str, content: bytes, percent: float, groups: list[str]
) -> Release:
    releases = repository.catalogue.releases
    release = Release(
        number=len(releases) + 1,
        model=model,
        sha256=hashlib.sha256(content).hexdigest(),
        percent=percent,
        groups=groups,
    )
    repository.add_target(release.target, content)
    releases.append(release)
    return release


def find(catalogue: Catalogue, number: int | None) -> Release:
    """The newest, unless a number is given."""
    if not catalogue.releases:
        raise InputError("nothing is released yet; use `edge-fleet publish`")
    if number is not None and not 1 <= number <= len(catalogue.releases):
        raise InputError(f"there is no release {number}; choose 1 to {len(catalogue.releases)}")
    return catalogue.releases[number - 1 if number else -1]


def roll_back(repository: Repository, number: int | None, to: int | None) -> Release:
    """Devices never go back to a lower number, so the old bundle gets a new one."""
    catalogue = repository.catalogue
    bad = find(catalogue, number)
    own = [each for each in catalogue.releases if each.model == bad.model]
    if number and bad is not own[-1]:
        raise InputError(f"{own[-1]} has followed {bad}; roll that back, or pause this one")
    good = find(catalogue, to) if to else _last_good(own, bad)
    if good.model != bad.model or good.sha256 == bad.sha256:
        raise InputError(f"{good} cannot replace {bad}; choose another with --to")
    release = publish(repository, good.model, repository.read_target(good.target), 100, bad.groups)
    for each in own:
        if each.sha256 == bad.sha256:
            each.paused = f"rolled back by release {release.number}"
    return release


def _last_good(own: list[Release], bad: Release) -> Release:
    """It has reached every device that the bad one may have."""
    for each in reversed(own):
        covers = all(each.is_for(group) for group in bad.groups) if bad.groups else not each.groups
        if covers and each.percent == 100 and not each.paused and each.sha256 != bad.sha256:
            return each
    raise InputError(
        f"no release before {bad} reached all of its devices; choose one with --to, or publish "
        "the factory bundle with --percent 100"
    )
