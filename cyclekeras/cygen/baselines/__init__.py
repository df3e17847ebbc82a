"""What CyGen is compared with: VAE, DAE, BiGAN and GibbsNet."""
