"""One CT's nodules as they are reported: annotations, guidelines, follow-up and sign-off."""
