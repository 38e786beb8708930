"""The datasets that can be downloaded by name, and their official files."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

from ...errors import NotFoundError, suggest

MB = 1_000_000


@dataclass(frozen=True)
class File:
    """One official file of a dataset, with its size in bytes and its checksum."""

    path: str  # below each of the dataset's hosts
    size: int
    sha256: str
    unpacked: int = 0  # the most bytes that are taken from an archive; 0 for a file kept as it is
    members: str = "*"  # those to take

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True)
class Download:
    """A dataset that can be fetched, with its credits and its addresses."""

    name: str
    title: str
    about: str
    makers: str
    terms: str
    website: str
    hosts: tuple[str, ...]
    files: tuple[File, ...]
    family: str  # datasets of one family may share a file
    aliases: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def _idx_files(*sizes_and_sums: tuple[int, str]) -> tuple[File, ...]:
    kinds = ("images-idx3", "labels-idx1")
    names = [f"{split}-{kind}-ubyte.gz" for split in ("train", "t10k") for kind in kinds]
    return tuple(File(name, *rest) for name, rest in zip(names, sizes_and_sums, strict=True))


def _cifar(classes: int, about: str, size: int, sha256: str) -> Download:
    return Download(
        name=f"cifar{classes}",
        title=f"CIFAR-{classes}",
        about=f"60,000 colour photos of 32×32 pixels, in {about}.",
        makers="Alex Krizhevsky, Vinod Nair and Geoffrey Hinton",
        terms="No licence is stated; the authors ask to be cited",
        website="https://www.cs.toronto.edu/~kriz/cifar.html",
        hosts=("https://www.cs.toronto.edu/~kriz/", "https://cave.cs.toronto.edu/kriz/"),
        files=(File(f"cifar-{classes}-binary.tar.gz", size, sha256, unpacked=200 * MB),),
        family=f"cifar{classes}",
    )


def _coco(split: str, count: int, annotations_unpacked: int, photos: File) -> Download:
    annotations = File(
        "annotations/annotations_trainval2017.zip",
        252907541,
        "113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
        unpacked=annotations_unpacked,
        members=f"annotations/*_{split}2017.json",
    )
    return Download(
        name=f"coco-{split}",
        title=f"COCO 2017 {split}",
        about=f"{count:,} photos with boxes and masks in 80 categories, keypoints and captions.",
        makers="the COCO Consortium",
        terms="Annotations CC BY 4.0; each photo has its own Flickr licence",
        website="https://cocodataset.org/#termsofuse",
        # COCO's own host has no certificate for its name. The first is the same bucket.
        hosts=(
            "https://s3.amazonaws.com/images.cocodataset.org/",
            "http://images.cocodataset.org/",
        ),
        files=(annotations, photos),
        family="coco",
        aliases=(f"coco-{split}2017", f"coco2017-{split}"),
    )


_ALL = (
    Download(
        name="mnist",
        title="MNIST",
        about="70,000 handwritten digits of 28×28 grey pixels, in 10 classes.",
        makers="Yann LeCun, Corinna Cortes and Christopher Burges, from NIST’s data",
        terms="Commonly distributed as CC BY-SA 3.0",
        website="https://github.com/cvdfoundation/mnist",
        hosts=(
            "https://storage.googleapis.com/cvdf-datasets/mnist/",
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
        ),
        files=_idx_files(
            (9912422, "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"),
            (28881, "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"),
            (1648877, "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"),
            (4542, "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"),
        ),
        family="mnist",
    ),
    Download(
        name="fashion-mnist",
        title="Fashion-MNIST",
        about="70,000 clothes, shoes and bags of 28×28 grey pixels, in 10 classes.",
        makers="Han Xiao, Kashif Rasul and Roland Vollgraf, at Zalando Research",
        terms="MIT licence",
        website="https://github.com/zalandoresearch/fashion-mnist",
        hosts=("http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",),
        files=_idx_files(
            (26421880, "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"),
            (29515, "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"),
            (4422102, "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"),
            (5148, "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"),
        ),
        family="fashion-mnist",
        aliases=("fashion", "fmnist"),
    ),
    Download(
        name="kmnist",
        title="KMNIST",
        about="70,000 cursive Japanese characters of 28×28 grey pixels, in 10 classes.",
        makers="CODH, from the Kuzushiji Dataset of NIJL and others",
        terms="CC BY-SA 4.0",
        website="https://github.com/rois-codh/kmnist",
        hosts=("http://codh.rois.ac.jp/kmnist/dataset/kmnist/",),
        files=_idx_files(
            (18165135, "51467d22d8cc72929e2a028a0428f2086b092bb31cfb79c69cc0a90ce135fde4"),
            (29497, "e38f9ebcd0f3ebcdec7fc8eabdcdaef93bb0df8ea12bee65224341c8183d8e17"),
            (3041136, "edd7a857845ad6bb1d0ba43fe7e794d164fe2dce499a1694695a792adfac43c5"),
            (5120, "20bb9a0ef54c7db3efc55a92eef5582c109615df22683c380526788f98e42a1c"),
        ),
        family="kmnist",
        aliases=("kuzushiji-mnist",),
    ),
    _cifar(
        10,
        "10 classes of animals and vehicles",
        170052171,
        "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    ),
    _cifar(
        100,
        "100 classes that form 20 groups",
        168513733,
        "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
    ),
    _coco(
        "val",
        5_000,
        annotations_unpacked=100 * MB,
        photos=File(
            "zips/val2017.zip",
            815585330,
            "4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05",
            unpacked=950 * MB,
        ),
    ),
    _coco(
        "train",
        118_287,
        annotations_unpacked=1_000 * MB,
        photos=File(
            "zips/train2017.zip",
            19336861798,
            "69a8bb58ea5f8f99d24875f21416de2e9ded3178e903f1f7603e283b9e06d929",
            unpacked=21_000 * MB,
        ),
    ),
)
KNOWN = {download.name: download for download in _ALL}


def find(name: str) -> Download | None:
    """Look a dataset up. Case, hyphens, underscores and spaces do not count."""
    return _spellings().get(_plain(name))


def named(name: str) -> Download:
    """Do as `find` does, but raise `NotFoundError` for an unknown name."""
    if found := find(name):
        return found
    raise NotFoundError(
        f"There is no dataset named {name!r} to get. {meant(name) or suggest(name, list(KNOWN))}"
    )


def meant(name: str) -> str:
    """Return a question that offers what a misspelt name may stand for, or an empty text."""
    given, spellings = _plain(name[:100]), _spellings()
    begun = [each for each in spellings if len(given) > 3 and each.startswith(given)]
    close = begun or get_close_matches(given, spellings, n=1, cutoff=0.75)
    names = dict.fromkeys(spellings[each].name for each in close)
    return f"Did you mean {' or '.join(names)}?" if names else ""


def _spellings() -> dict[str, Download]:
    return {_plain(name): each for each in KNOWN.values() for name in (each.name, *each.aliases)}


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())
