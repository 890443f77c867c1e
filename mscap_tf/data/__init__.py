"""Files to records: the readers of captions, contexts and style texts, and the public sets."""
