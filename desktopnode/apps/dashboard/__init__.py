"""`stead ui`: a dashboard that knows Stead only through its public names, as any app would."""
