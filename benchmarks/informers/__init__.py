"""Compares an informer's memory and CPU with client-go's and with other Python libraries'."""
