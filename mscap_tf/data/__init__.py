"""Files to records: readers for each format, the public sets, the tokenizer and vocabulary."""
