"""The items of the attention list, from stored findings and from the operator's files."""
