"""The library's `render_bundle`: the pure renderer, given a way to run Helm."""

import functools

from clubhaul.content import Files
from clubhaul.render import Options, formats


def run_helm(files: Files, options: Options) -> bytes:
    # Rendering starts no program itself, and this adapter is loaded only for a chart.
    from clubhaul.sources.helm import template

    return template(files, options)


render_bundle = functools.wraps(formats.render_bundle)(functools.partial(formats.render_bundle, helm=run_helm))
