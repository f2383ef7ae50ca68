"""What people read: pictures, pages and tables."""
