"""The arguments and options that several commands share."""

from typing import Annotated

import typer

DatasetPath = Annotated[
    str,  # a Path would turn a URL's // into /
    typer.Argument(
        metavar="PATH", help="A dataset's folder, archive or file, a URL, or a name from `get`."
    ),
]
Images = Annotated[
    str | None,
    typer.Option(
        metavar="DIR", help="The images' folder, archive or URL, if not beside the annotations."
    ),
]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="ROLE=COLUMN,…",
        help="How to read a table of labels, where its headings do not say: any of image=, class=, "
        "box= and format=, as in class=breed,box=x+y+w+h,format=cxcywh.",
    ),
]
Name = Annotated[
    str | None,
    typer.Option(
        "--name",
        metavar="NAME",
        help="The name that the dataset's flags and edits are saved under.",
    ),
]
Edited = Annotated[
    bool,
    typer.Option("--edited", help="Read the dataset with its edits, and not as its files are."),
]
Predictions = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]PATH",
        help="A model's results: a JSON file, a folder of YOLO's text files, or a classifier's "
        ".npy, .npz, CSV or Parquet file. To compare runs, repeat it, the baseline first.",
    ),
]
Model = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        metavar="FILE",
        help="A trained model in ONNX, which gives the real positives and the predictions. To "
        "compare two checkpoints, give it twice, the earlier first.",
    ),
]
Classes = Annotated[
    str | None,
    typer.Option(
        metavar="CONVENTION",
        help="How the results or the model number their classes, such as ids, from-0 or "
        "from-1. Default: as the evidence shows.",
    ),
]
Attributes = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE",
        help="A CSV, Parquet or .npy file of your own fields, which become attr.NAME. "
        "Repeat it for more files.",
    ),
]
Embeddings = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE|MODEL",
        help="For the map and for neighbours: a .npy or .npz file of your own vectors, or "
        "dinov2-small, which is then downloaded. Default: a built-in descriptor.",
    ),
]
By = Annotated[
    str | None,
    typer.Option(metavar="FIELD", help="Report on each value of a field, such as attr.weather."),
]
Where = Annotated[
    str,
    typer.Option(
        metavar="QUERY", help="A filter, such as 'category=dog&size=small'.", show_default=False
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="A Dask scheduler whose workers check the images, run the model and make embeddings.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
