"""An assessment as one self-contained page, for people who run the hall and not the cluster."""

from coldaisle.views.page.render import as_page

__all__ = ["as_page"]
