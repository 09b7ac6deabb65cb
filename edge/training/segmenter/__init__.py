"""The one U-Net that cards and wetting share, and how it is trained and scored."""
