"""Human evaluation: a blinded page for raters, and the tally of their answers."""
