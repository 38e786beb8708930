import io
import stat
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchorscope.errors import DatasetError
from anchorscope.formats.downloads import unpacking
from anchorscope.formats.downloads.known import File
from anchorscope.progress import no_progress

KINDS = {
    "file": (tarfile.REGTYPE, stat.S_IFREG),
    "link": (tarfile.SYMTYPE, stat.S_IFLNK),
    "hard link": (tarfile.LNKTYPE, stat.S_IFLNK),
    "device": (tarfile.CHRTYPE, stat.S_IFCHR),
    "pipe": (tarfile.FIFOTYPE, stat.S_IFIFO),
}


def write_archive(path, members):
    """Each member is a name, a kind and a size. All ask to be run as their owner."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, kind, size in members:
                member = zipfile.ZipInfo(name)
                member.external_attr = (KINDS[kind][1] | 0o4755) << 16
                archive.writestr(member, bytes(size), zipfile.ZIP_DEFLATED)
        return
    with tarfile.open(path, "w:gz") as archive:
        for name, kind, size in members:
            member = tarfile.TarInfo(name)
            member.type, member.size, member.mode = KINDS[kind][0], size, 0o4755
            member.linkname = "" if kind == "file" else "../outside"
            archive.addfile(member, io.BytesIO(bytes(size)))


def unpack(archive, folder):
    return unpacking.unpack(File(archive.name, 0, "", unpacked=1000), archive, folder, no_progress)


@pytest.fixture(params=["a.zip", "a.tar.gz"])
def archive(request, tmp_path):
    return tmp_path / request.param


def test_plain_files_come_out_without_their_modes(archive, tmp_path):
    write_archive(archive, [("./a/b", "file", 600), ("c", "file", 400)])
    assert unpack(archive, tmp_path / "out") == {"a/b": 600, "c": 400}
    assert (tmp_path / "out" / "a" / "b").read_bytes() == bytes(600)
    assert (tmp_path / "out" / "c").stat().st_mode & 0o7111 == 0


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        *(
            ([(name, "file", 1)], "no plain path")
            for name in ("../outside", "a/../../outside", "TMP/outside", "..\\outside", "C:outside")
        ),
        ([("a/" * 40 + "b", "file", 1)], "no plain path"),
        ([(".", "file", 1)], "no plain path"),
        *(([("a", kind, 0)], "a link or a device") for kind in KINDS if kind != "file"),
        ([("a", "file", 600), ("b", "file", 401)], "more than the 1.0 kB"),
        ([(name, "file", 0) for name in "abcd"], "more than 3 members"),
        ([("a", "file", 1), ("./a", "file", 1)], "one name"),
        ([("a", "file", 1), ("a/b/c", "file", 1)], "one name"),
        ([], "it has no"),
    ],
)
def test_an_unsafe_archive_is_refused(archive, tmp_path, monkeypatch, members, cause):
    monkeypatch.setattr(unpacking, "MAX_MEMBERS", 3)
    write_archive(archive, [(name.replace("TMP", str(tmp_path)), *rest) for name, *rest in members])
    with pytest.raises(DatasetError, match=cause):
        unpack(archive, tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} <= {archive.name, "out"}


@given(st.data())
def test_a_damaged_archive_is_unpacked_within_its_limit_or_refused(archive, tmp_path_factory, data):
    write_archive(archive, [("a/b", "file", 600), ("c", "file", 400)])
    content = bytearray(archive.read_bytes())
    start = data.draw(st.integers(0, len(content) - 1))
    content[start : start + data.draw(st.sampled_from([0, 1, 4, 999]))] = data.draw(
        st.binary(max_size=4)
    )
    archive.write_bytes(content)
    folder = tmp_path_factory.mktemp("out")
    try:
        unpack(archive, folder)
    except DatasetError as error:
        assert str(archive) in str(error)  # noqa: PT017
    assert sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) <= 1000
