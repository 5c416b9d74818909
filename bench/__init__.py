"""Speed, memory and accuracy measurements of fastact beside its peers: `python -m bench -h`."""
