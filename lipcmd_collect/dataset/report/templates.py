"""The templates' environment. The benchmark's page shares it, with the styles and the parts."""

from pathlib import Path
from statistics import median

import jinja2

from lipcmd_collect.dataset.report.labels import fit_level, name_labels


def load_template(path: Path) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([path.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "n": "{:,}".format,
        "spelled": lambda code: code.replace("_", " "),
        "median": median,
        "fit_level": fit_level,
        "labelled": lambda words, labels: [labels[word] for word in words],
        "name_labels": name_labels,
    }
    return environment.get_template(path.name)
