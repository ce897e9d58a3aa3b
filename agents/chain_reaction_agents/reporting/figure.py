"""A Matplotlib figure that needs no window and no `pyplot`."""

import io

from matplotlib.figure import Figure

from ..plumbing.marks import PLOT_SIGNATURE


class Plot(Figure):
    def as_file(self, kind: str) -> bytes:
        """`kind` is "png", "svg" or "pdf"."""
        image = io.BytesIO()
        self.savefig(image, format=kind, dpi=110, metadata={"Creator": PLOT_SIGNATURE})
        return image.getvalue()

    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once `pyplot` has been used."""
        return self.as_file("png")
