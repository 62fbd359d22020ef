"""The trainability service: will this ansatz train?"""
