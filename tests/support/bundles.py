import hashlib
import json
import zipfile

from edge.models.bundle import find_bundle


def edited_bundle(path, edit, rehash=True, name="cnn1d-demo"):
    """`edit` changes a dict of members, in which the manifest is already parsed."""
    with zipfile.ZipFile(find_bundle(name)) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    original = members["manifest.json"]
    members["manifest.json"] = json.loads(original)
    edit(members)
    changed = members["manifest.json"] != json.loads(original)
    members["manifest.json"] = (
        json.dumps(members["manifest.json"]).encode() if changed else original
    )
    if rehash:
        hashes = {
            name: hashlib.sha256(each).hexdigest()
            for name, each in members.items()
            if name != "hashes.json"
        }
        members["hashes.json"] = json.dumps(hashes)
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return path
