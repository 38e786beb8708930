"""Take plain files from an archive, and nothing that could reach outside their folder."""

import errno
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from ...errors import DatasetError
from ...progress import Progress
from ...words import amount
from ..archives import DAMAGE, Member, members
from ..image_files import MAX_DEPTH
from ..naming import portable
from .known import File

MAX_MEMBERS = 200_000  # COCO train has 118,288
_CLASHES = (errno.EEXIST, errno.ENOTDIR)


def unpack(file: File, archive: Path, folder: Path, progress: Progress) -> dict[str, int]:
    """Write the members that `file` asks for into `folder`; return their sizes by name."""
    sizes, written = {}, 0
    try:
        with closing(members(archive)) as listed:
            for count, member in enumerate(listed, 1):
                name = _checked_name(member, count)
                if not (member.is_file and fnmatchcase(name, file.members)):
                    continue
                if written + member.size > file.unpacked:
                    raise ValueError(f"it holds more than the {amount(file.unpacked)} expected")
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with member.open() as source, (folder / name).open("xb") as output:
                    while block := source.read(1 << 20):
                        written += output.write(block)
                        progress(f"unpacking {file.name}", written / file.unpacked)
                    sizes[name] = output.tell()
        if not sizes:
            raise ValueError(f"it has no {file.members}")
    except DAMAGE as error:
        number = getattr(error, "errno", None)
        if number not in (None, errno.EINVAL, errno.ENAMETOOLONG, *_CLASHES):
            raise  # it is the disk's fault
        cause = "two of its members have one name" if number in _CLASHES else error
        raise DatasetError(
            f"{archive}: it is not unpacked ({cause}). Delete it and try again. "
            "If this happens again, report it as a fault in Anchorscope's list of downloads."
        ) from error
    return sizes


def _checked_name(member: Member, count: int) -> str:
    path = PurePosixPath(member.name)
    if count > MAX_MEMBERS:
        raise ValueError(f"it has more than {MAX_MEMBERS:,} members")
    # `portable` changes a root, a drive, `..` and a backslash.
    plain = all(portable(part) == part for part in path.parts)
    if not plain or len(path.parts) > MAX_DEPTH or (member.is_file and not path.parts):
        raise ValueError(f"{member.name[:200]!r} is no plain path inside its folder")
    if not (member.is_file or member.is_folder):
        raise ValueError(f"{member.name[:200]!r} is a link or a device")
    return str(path)
