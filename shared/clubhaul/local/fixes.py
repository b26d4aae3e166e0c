"""The nearest release of an extension that no longer has an image."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from clubhaul.cluster.images import Survey, narrowed, uses_of
from clubhaul.cluster.state import State
from clubhaul.documents import Object
from clubhaul.events.pivot import Images
from clubhaul.install.course import course_of, unheld
from clubhaul.local.preview import Previews, rendered
from clubhaul.render.images import images_named, images_run, related_images
from clubhaul.resolve import Choice, Request, Snapshots
from clubhaul.resolve.candidates import selected
from clubhaul.resolve.options import World


def nearest_without(
    name: str, question: str, images: Collection[str], state: State, previews: Previews, values: Object
) -> str | None:
    """`images` are those that answer `question` today. A digest is found behind their tags, and no bundle says that."""
    for hop in reachable(name, state.request, state.snapshots):
        release = hop.bundle
        assert release
        files = previews.files(release, hop.catalog)
        objects = rendered(files, release, state.extensions[name], hop.watch, values).objects
        found = Images(
            run=images_run(objects), named=images_named(objects) + related_images(files), bundle=release.image
        )
        uses = list(uses_of(name, release.version, found))
        if not narrowed(Survey(uses), question).images and not any(use.image in images for use in uses):
            return release.version
    return None


def reachable(name: str, request: Request, snapshots: Snapshots) -> Iterator[Choice]:
    """The last hop to each later release in its channels, lowest first, whatever its own range and policies say."""
    want = next(want for want in request.wants if want.key == name)
    running = next(item.bundle for item in request.installed if item.name == name)
    packages = [package for _, package in selected(want, World(request, snapshots))]
    later = {b.order: b.version for package in packages for b in package.bundles.values() if b.order > running.order}
    for _, version in sorted(later.items()):
        asked = replace(want, version=version, young={}, rollback=None)
        wants = tuple(asked if other is want else other for other in request.wants)
        hops = course_of(unheld(replace(request, wants=wants), add_dependencies=True), snapshots).hops.get(name)
        if hops and hops[-1].bundle and hops[-1].bundle.version == version:
            yield hops[-1]
