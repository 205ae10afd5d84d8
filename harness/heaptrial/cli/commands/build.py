from typing import Annotated

from heaptrial.cli import app as options

Container = Annotated[
    str | None,
    options.flag("--container", "NAME", "Build in bullseye, bookworm, trixie or your own image."),
]


@options.app.command(
    epilog=options.examples("heaptrial build scudo", "heaptrial build redoubt --container bookworm")
)
def build(spec: options.Spec, container: Container = None) -> None:
    """Fetch and build an allocator, and print its library's path."""
    from heaptrial.builder.allocators import build_allocator
    from heaptrial.catalogue.specs import resolve
    from heaptrial.cli.display import showing_progress

    allocator = resolve(spec)
    with showing_progress() as progress:
        if container is None:
            arm = build_allocator(allocator, progress)
        else:
            from heaptrial.sites.container.site import ContainerSite

            with ContainerSite(container, progress) as site:
                arm = site.build(allocator)
            if arm.soname:
                progress.note(f"{arm.name} is part of the image, and its path is the one there")
        progress.note(f"{arm.name}: {arm.origin}, SHA-256 {arm.sha256}")
    print(arm.path)
