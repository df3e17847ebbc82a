"""The Householder Sylvester flow."""
