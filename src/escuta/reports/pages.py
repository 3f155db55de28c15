"""Filling the templates. Every value is escaped."""

from typing import Any

import jinja2


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("escuta.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["fixed"] = lambda value, digits=2: f"{value:.{digits}f}"
    return environment.get_template(template).render(**values)
