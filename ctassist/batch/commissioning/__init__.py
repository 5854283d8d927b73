"""The commissioning report: how a batch's automatic results agree with the site's own references."""
