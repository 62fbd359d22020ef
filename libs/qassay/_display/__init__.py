"""The words, number formats and drawing tools that each analysis's text and figures share."""
