"""What people do with quarantined records: list, export, replay, discard, purge and erase them."""
