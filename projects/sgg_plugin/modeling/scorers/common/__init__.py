"""What Motifs, Transformer, IMP, VCTree and PE-Net share."""
