"""Private keys: files that only their owner can read, outside the served folder."""

from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from securesystemslib.signer import CryptoSigner, Key  # type: ignore[attr-defined]
from tuf.api.metadata import Root  # type: ignore[attr-defined]

from edge.errors import InputError
from edge.files import write_atomically


@dataclass(frozen=True)
class Keys:
    """`offline` holds the root keys, which daily work never needs. It may be `folder` too."""

    folder: Path
    offline: Path

    @property
    def first_root(self) -> Path:
        """Public. The served folder is checked against it before anything there is signed again."""
        return self.folder / "root.json"

    def check_outside(self, repo: Path) -> None:
        for folder in (self.folder, self.offline):
            if folder.resolve().is_relative_to(repo.resolve()):
                raise InputError(
                    f"{folder} is inside {repo}, which is served to anyone; keep the keys elsewhere"
                )

    def generate(self, role: str) -> Key:
        signer = CryptoSigner.generate_ed25519()
        path = self._path(role, signer.public_key.keyid)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, signer.private_bytes, mode=0o600)
        return signer.public_key

    def signers(self, root: Root, role: str) -> list[CryptoSigner]:
        """The role's newest keys, enough to meet its threshold."""
        allowed = root.roles[role]
        paths = {self._path(role, keyid): root.keys[keyid] for keyid in allowed.keyids}
        signers = [_load(path, key) for path, key in paths.items() if path.exists()]
        if len(signers) < allowed.threshold:
            remedy = "give --root-keys" if role == "root" else f"if it is lost, rotate-key {role}"
            raise InputError(
                f"this needs {allowed.threshold} {role} key(s), and {len(signers)} of "
                f"{', '.join(map(str, paths))} can be found; {remedy}"
            )
        return signers[-allowed.threshold :]

    def _path(self, role: str, keyid: str) -> Path:
        return (self.offline if role == "root" else self.folder) / f"{role}-{keyid[:12]}.pem"


def _load(path: Path, key: Key) -> CryptoSigner:
    if path.stat().st_mode & 0o077:
        raise InputError(f"others may read {path}; run chmod 600, and rotate it if they have")
    try:
        signer = CryptoSigner(load_pem_private_key(path.read_bytes(), None))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a private key; restore it or rotate it") from error
    if signer.public_key.keyid != key.keyid:
        raise InputError(f"{path} holds another key than its name says; restore it or rotate it")
    return signer
