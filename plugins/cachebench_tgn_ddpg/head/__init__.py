"""Not in the patent: a small learned head that refines the TGN's forecast at every plan, with signals about users."""
