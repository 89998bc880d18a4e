"""Model providers behind one interface: `pool.Models`. Each SDK is imported only when used."""
