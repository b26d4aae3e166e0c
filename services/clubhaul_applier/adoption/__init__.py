"""Take running operators over: one mechanism in `takeover`, and a module for each origin."""
