"""A program that was written against a release keeps working."""

from tests.released import source, surface


def test_nothing_public_is_removed_or_changed():
    assert sorted(surface.listed() - surface.facts()) == []


def test_whatever_is_public_is_listed():
    assert sorted(surface.facts() - surface.listed()) == [], "if it is meant to be public, run make docs"


def test_the_list_has_all_of_the_release_and_demands_no_more_of_its_callers(release):
    with source.imported_from(release):
        released = surface.facts()
    assert sorted(released - surface.listed()) == []
    demands = (line for line in surface.listed() - released if line.endswith(" is required"))
    owners = {line.partition(" = ")[0].removesuffix(" is required") for line in released}
    assert [line for line in demands if _owner(line) in owners] == []


def _owner(line):
    """The function, command or mapping that an argument, option or key belongs to."""
    subject = line.removesuffix(" is required")
    return subject.partition("(")[0].strip() if "(" in subject else subject.rpartition(".")[0]
