"""What `GraphText` is compared with: RuleBased and UMT."""
