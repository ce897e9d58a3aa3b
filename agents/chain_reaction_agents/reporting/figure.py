"""A Matplotlib figure that needs no window and no `pyplot`."""

import io

from matplotlib.figure import Figure

from ..plumbing.marks import PLOT_SIGNATURE


class Plot(Figure):
    def as_file(self, kind: str) -> bytes:
        """Return the bytes of an image file of the figure. `kind` is "png", "svg" or "pdf"."""
        image = io.BytesIO()
        self.savefig(image, format=kind, dpi=110, metadata={"Creator": PLOT_SIGNATURE})
        return image.getvalue()

    def _repr_png_(self) -> bytes:
        """Let a notebook display the figure. Otherwise a notebook shows figures only once `pyplot` has been used."""
        return self.as_file("png")
