"""What each workspace has changed since its fork point, and what that conflicts with."""
