"""The nearest release of an extension that no longer has an image."""

from collections.abc import Collection

from msgspec.structs import replace

from clubhaul.cluster.images import Survey, narrowed, uses_of
from clubhaul.cluster.state import State
from clubhaul.documents import Object
from clubhaul.events.pivot import Images
from clubhaul.install.course import course_of
from clubhaul.local.preview import Previews, rendered
from clubhaul.render.images import images_named, images_run, related_images
from clubhaul.resolve import Want
from clubhaul.resolve.candidates import selected
from clubhaul.resolve.options import World


def nearest_without(
    name: str, question: str, images: Collection[str], state: State, previews: Previews, values: Object
) -> str | None:
    """The lowest release in its channels that upgrades lead to, whatever its range and policies say.

    `images` are those that answer `question` today. A digest is found behind their tags, and no bundle says that.
    """
    want = next(want for want in state.request.wants if want.key == name)
    running = next(item.bundle for item in state.request.installed if item.name == name)
    packages = [package for _, package in selected(want, World(state.request, state.snapshots))]
    later = {b.order: b.version for package in packages for b in package.bundles.values() if b.order > running.order}
    for _, version in sorted(later.items()):
        wants = tuple(_freed(w, version if w is want else None) for w in state.request.wants)
        hops = course_of(replace(state.request, wants=wants), state.snapshots).hops.get(name)
        if not hops or not (release := hops[-1].bundle) or release.version != version:
            continue
        files = previews.files(release, hops[-1].catalog)
        objects = rendered(files, release, state.extensions[name], hops[-1].watch, values).objects
        found = Images(
            run=images_run(objects), named=images_named(objects) + related_images(files), bundle=release.image
        )
        uses = list(uses_of(name, version, found))
        if not narrowed(Survey(uses), question).images and not any(use.image in images for use in uses):
            return version
    return None


def _freed(want: Want, version: str | None) -> Want:
    return replace(want, version=version, approved=None, paused=False, young={}, rollback=None, add_dependencies=True)
