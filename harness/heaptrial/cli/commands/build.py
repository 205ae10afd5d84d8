from typing import Annotated

from heaptrial.cli import app as options

Container = Annotated[
    str | None,
    options.flag("--container", "NAME", "Build in bullseye, bookworm, trixie or your own image."),
]


@options.app.command(
    epilog=options.examples("heaptrial build scudo", "heaptrial build redoubt --container bookworm")
)
def build(spec: options.Spec, container: Container = None, target: options.Target = None) -> None:
    """Fetch and build an allocator, and print its library's path."""
    from heaptrial.builder.allocators import build_allocator
    from heaptrial.builder.targets import building_for
    from heaptrial.catalogue.settings import Settings
    from heaptrial.catalogue.specs import resolve
    from heaptrial.cli.display import showing_progress
    from heaptrial.errors import InputError

    allocator, machine = resolve(spec), Settings().overridden(target=target).target
    if machine and container:
        raise InputError("--target builds on the host: leave out --container")
    with showing_progress() as progress, building_for(machine):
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
